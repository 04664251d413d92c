per_level += ['neural/learner', 'neural/layers', 'neural/nade', 'neural/forward']
