defaults:
  - shared/published
  - _self_

name: yelp2018
