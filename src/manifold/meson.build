per_level += ['manifold/affinities', 'manifold/forces']
once += ['manifold/cells', 'manifold/geodesics']
