per_level += ['linear/passes', 'linear/coordinate', 'linear/sgd', 'linear/predict']
