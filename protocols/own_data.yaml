# yaml-language-server: $schema=protocol.schema.json
# `harness run FILE` runs this protocol on a data file.
description: Which tuned baseline forecasts these data best?
system: {name: recording}
methods:
  - persistence
  - context_mean
  - {name: parroting, optional: true, select: {motif: [1, 2, 4, 8, 16, 32]}}

  # Linear models, fitted once to each standardised context.
  - {name: dmd, optional: true, standardise: true, refit: false}
  - name: ridge_dmd
    optional: true
    standardise: true
    refit: false
    select: {penalty: [1e-6, 1e-2, 1, 1e2]}
  - {name: hankel_dmd, optional: true, standardise: true, select: {delays: [2, 8, 32], rank: [null, 16]}}
  - {name: optimized_dmd, optional: true, standardise: true, select: {rank: [1, 2, 4, 8]}}

  # A polynomial map of the last few states, learned from the training part.
  - name: nvar
    optional: true
    select:
      - {degree: 1, delays: [1, 2, 4, 16], penalty: [1e-10, 1e-6, 1e-2]}
      - {degree: 2, delays: [1, 2, 4], rank: 8, penalty: [1e-10, 1e-6, 1e-2]}
