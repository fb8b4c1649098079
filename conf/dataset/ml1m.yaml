defaults:
  - shared/published
  - _self_

name: ml1m
