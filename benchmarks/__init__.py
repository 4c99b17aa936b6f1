"""Speed against peers and stated baselines. Run `python -m benchmarks [NAME...]`."""
