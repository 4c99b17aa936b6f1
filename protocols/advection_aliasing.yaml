# yaml-language-server: $schema=protocol.schema.json
description: Speeds 20 and 84 give the same samples, so a perfect forecast reports a wrong speed.
system:
  name: advection_diffusion
  dt: 0.015625  # 1/64
  start: sine
  pairs: [[20, 1e-4]]
  heldout_pairs: [[84, 1e-4]]
  test_trajectories: 1
context: 32
horizon: 128
noise: [0]
metrics: [nrmse, speed, diffusivity]
methods: [persistence, fourier_ls, advection_diffusion_fit]
