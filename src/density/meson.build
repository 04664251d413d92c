per_level += ['density/gaussians', 'density/kernel_sums']
