"""What every other folder may use: errors, kernels, stored files and parameters."""
