# Both papers: the cascade of Vedaldi et al., then the joint rescoring of Lampert and Blaschko.
extends: voc2007
rescorers: [nms, joint-mkl]
