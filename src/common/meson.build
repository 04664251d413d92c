once += ['common/cpu', 'common/parallel']
per_level += ['common/arrays', 'common/loss_arrays']
