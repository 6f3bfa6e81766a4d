"""The TD kernels: dense, sparse and gradient steps, their gain, and SIMD."""
