"""Numerical kernels that several plugins share. Import them where they are used."""
