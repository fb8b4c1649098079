defaults:
  - shared/published
  - _self_

name: ml_latest_small
