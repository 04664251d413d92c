per_level += ['linear/rows', 'linear/passes', 'linear/coordinate', 'linear/sgd', 'linear/predict']
