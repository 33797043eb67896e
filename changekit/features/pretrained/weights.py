"""Find and open a pretrained network's files, and prove that they are those of a model."""

import hashlib
import importlib.util
import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from changekit.errors import ChangekitError, InputError, ModelError
from changekit.feedback import tell

if TYPE_CHECKING:
    from changekit.features.pretrained.network import Network

#: The sides of a network's input are multiples of this, which no layer's stride exceeds.
STEP = 32
#: All that is ever fetched or read. None of them can hold code.
CONFIG, TENSORS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"

_opening = threading.Lock()


@dataclass(frozen=True)
class Weights:
    """A network on the Hugging Face Hub or, with no ``revision``, in a local folder."""

    name: str
    revision: str | None
    #: Of those files, one after another.
    sha256: str

    def __post_init__(self) -> None:
        texts = self.name, self.revision or "", self.sha256
        if not all(isinstance(text, str) for text in texts) or len(self.sha256) != 64:
            raise ValueError("weights need a name and a SHA-256 hash")

    @classmethod
    def find(cls, backbone: str | os.PathLike) -> "Weights":
        """The weights in a folder, or those of a hub name, downloaded unless they have been."""
        require_extra()
        name = os.fspath(backbone)
        if name and (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), None, _digest(folder))
        if Path(name).is_file():
            raise InputError("weights-are-a-file", name)
        folder = _fetch(name, None)
        return cls(name, folder.name, _digest(folder))

    def folder(self) -> Path:
        """Where these very weights are on this machine."""
        require_extra()
        if self.revision:
            try:
                folder = _fetch(self.name, self.revision)
            except InputError:  # a mirror or a cache may hold the same files as another revision
                folder = _fetch(self.name, None)
        elif not (folder := Path(self.name)).is_dir():
            # So that a model can travel to another machine with its network beside it.
            folder = Path(self.name.replace("\\", "/").rpartition("/")[2])
            if not folder.is_dir():
                raise ModelError("weights-moved", self.name, folder=folder)
        if _digest(folder) != self.sha256:
            raise ModelError("weights-differ", folder, weights=str(self))
        return folder

    def __str__(self) -> str:
        return f"{self.name}@{self.revision[:12]}" if self.revision else self.name


def open_network(weights: Weights) -> "Network":
    """The network, loaded once by each process."""
    with _opening:
        return _open(weights)


@lru_cache(maxsize=2)
def _open(weights: Weights) -> "Network":
    folder = weights.folder()
    try:
        from changekit.features.pretrained.network import Network

        return Network(folder)
    except Exception as error:  # each architecture fails in its own way
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise InputError("network-cannot-run", weights.name, cause=cause) from error


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise ChangekitError("deep-extra-missing")


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in CONFIG, TENSORS, PREPROCESSOR:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        elif name != PREPROCESSOR:
            raise InputError("weights-incomplete", folder, file=name)
    return digest.hexdigest()


def _fetch(name: str, revision: str | None) -> Path:
    """The hub cache's folder of one revision. The hub is asked only for what the cache lacks."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        config, tensors, preprocessor = (
            try_to_load_from_cache(name, file, revision=revision)
            for file in (CONFIG, TENSORS, PREPROCESSOR)
        )
        # The cache also remembers that a file does not exist.
        if isinstance(config, str) and isinstance(tensors, str) and preprocessor is not None:
            return Path(config).parent
        folder = Path(hf_hub_download(name, CONFIG, revision=revision)).parent
        tell("weights-downloading", name)
        try:
            hf_hub_download(name, PREPROCESSOR, revision=folder.name)
        except errors.RemoteEntryNotFoundError:  # offline, it is another EntryNotFoundError
            tell("weights-no-preprocessor", name)
        hf_hub_download(name, TENSORS, revision=folder.name)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise InputError("weights-unknown", name) from error
    except errors.RemoteEntryNotFoundError as error:
        raise InputError("weights-other-format", name) from error
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise InputError("weights-unreachable", name, cause=type(error).__name__) from error
    return folder
