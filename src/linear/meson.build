per_level += ['linear/rows', 'linear/passes', 'linear/gram']
per_level += ['linear/coordinate', 'linear/sgd', 'linear/predict']
