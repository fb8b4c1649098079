"""Each study's sweeps. A job that two of them share runs once."""

from typing import NamedTuple

NGCF_VARIANTS = "tuned/ngcf_f,tuned/ngcf_n,tuned/ngcf_fn"
ULTRAGCN_AS_IN_THE_PAPER = "model=ultragcn loss.w1=1 loss.w3=1 loss.w4=${loss.w2}"


class Study(NamedTuple):
    question: str
    sweeps: list[str]
    figures: list[str]
    """The report's figures that answer it."""


STUDIES = {
    "ngcf": Study(
        "NGCF without its transformations (-f), its non-linearity (-n), or both",
        ["model=ngcf model.num_layers=2", f"model={NGCF_VARIANTS}"],
        ["loss_curves", "learning"],
    ),
    "lightgcn": Study(
        "LightGCN's depth, the mean of its layers against the last, and six normalisations",
        [
            "model=lightgcn model.readout=mean,last model.num_layers=1,2,3,4",
            "model=lightgcn model.normalization=sqrt,left,right,l1,l1_left,l1_right",
        ],
        ["model.num_layers", "model.normalization"],
    ),
    "losses": Study(
        "MF with each of seven losses",
        ["model=mf sampler.epoch=edge loss=bpr,binary,bce,softmax,hinge,mse,ccl"],
        ["ranking", "learning"],
    ),
    "negatives": Study(
        "From 1 to 2,000 negatives, for each loss",
        [
            "model=mf sampler.epoch=edge sampler.num_negatives=1,10,100,500,2000 "
            "loss=bpr,binary,bce,softmax,hinge,mse,ccl"
        ],
        ["sampler.num_negatives"],
    ),
    "ccl": Study(
        "CCL against BPR on MF, YouTubeNet and LightGCN",
        ["sampler.epoch=edge model=mf,youtubenet,lightgcn loss=bpr,ccl"],
        ["heat_map", "learning"],
    ),
    "simplex": Study(
        "SimpleX's pooling, gate, margin and negative weight",
        [
            "model=simplex model.pooling=mean,self_attention,user_attention",
            "model=simplex model.gate=0,0.25,0.5,0.75,1",
            "model=simplex loss.margin=0.1,0.3,0.5,0.7,0.9",
            "model=simplex loss.negative_weight=1,10,50,150,1000",
        ],
        ["model.pooling", "model.gate", "loss.margin", "loss.negative_weight"],
    ),
    "ultragcn": Study(
        "UltraGCN's two loss weights, its base variant and its user-user term",
        [
            "model=ultragcn loss.item_weight=1e-3,0",
            "model=ultragcn loss.user_weight=1e-3",
            f"{ULTRAGCN_AS_IN_THE_PAPER} loss.item_weight=0 loss.w2=0,0.2,0.6,1,1.4",
            f"{ULTRAGCN_AS_IN_THE_PAPER} loss.item_weight=0.1,0.5,1.5,2.5,3.5",
            f"{ULTRAGCN_AS_IN_THE_PAPER} loss.item_weight=2.5 loss.user_weight=2.5",
        ],
        ["loss.w2", "loss.item_weight"],
    ),
    "pinsage": Study(
        "PinSAGE's pooling, shared negatives, hard negatives and curriculum",
        [
            "model=pinsage model.pooling=importance,mean,max",
            "model=pinsage sampler=shared,uniform sampler.num_negatives=5,500",
            "model=pinsage sampler.curriculum=false",
        ],
        ["ranking", "learning"],
    ),
    "models": Study(
        "Training time against quality, for every model with its defaults",
        [
            "model=mf,sage,ngcf,lightgcn,ultragcn,simplex,youtubenet,pinsage",
            "model=lightgcnpp,sgl,simgcl,xsimgcl,multvae,cosinegcn,hybrid",
            "model=popularity,itemknn,ease,gfcf,bspm,chebycf",
        ],
        ["time"],
    ),
}
