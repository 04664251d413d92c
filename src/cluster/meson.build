per_level += ['cluster/assignment', 'cluster/sums']
