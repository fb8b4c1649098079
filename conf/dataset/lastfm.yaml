defaults:
  - shared/published
  - _self_

name: lastfm
