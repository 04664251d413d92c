per_level += ['density/gaussians', 'density/kernel_sums']
per_level += ['density/class_sums', 'density/class_scores']
