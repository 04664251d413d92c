per_level += ['manifold/affinities', 'manifold/forces', 'manifold/geodesics']
once += ['manifold/cells']
