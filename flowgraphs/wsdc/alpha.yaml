# The share of the uniform distribution in the target, at K = 256 and D = 512 (Table II of WS-DC).
extends: wsdc_published
vars: {order: 256, dim: 512}

blocks:
  shaping:  {type: wasserstein, of: vq, alpha: $alpha, weight: 0.01, target: index}
  distance: {type: target_distance, of: shaping}
rewire: [vq -> distance]

grid: {alpha: [0, 0.2, 0.4, 0.6, 0.8, 1]}
seeds: [0, 1, 2]
