per_level += ['cluster/assignment', 'cluster/sums', 'cluster/sparse']
