#!/bin/sh
# The peer: Orfeo Toolbox's random forest on both dates and their MAD, with a majority filter.
set -e
otbcli_MultivariateAlterationDetector -in1 before.tif -in2 after.tif -out alteration.tif
otbcli_ConcatenateImages -il before.tif after.tif alteration.tif -out bands.tif
otbcli_Smoothing -in bands.tif -out means.tif -type mean -type.mean.radius 1
otbcli_ComputeImagesStatistics -il means.tif -out.xml scaling.xml
otbcli_TrainImagesClassifier -io.il means.tif -io.imstat scaling.xml -io.out forest.txt \
    -io.vd labels.geojson -sample.vfn class -sample.bm 0 -sample.vtr 0 \
    -classifier rf -classifier.rf.min 2 -classifier.rf.max 20 -rand 1
otbcli_ImageClassifier -in means.tif -model forest.txt -imstat scaling.xml \
    -out votes.tif uint8 -nodatalabel 255
otbcli_ClassificationMapRegularization -io.in votes.tif -io.out orfeo.tif uint8 \
    -ip.radius 2 -ip.nodatalabel 255
rm alteration.tif bands.tif means.tif votes.tif
