per_level += ['svm/smo', 'svm/lines', 'svm/panels']
per_level += ['svm/linear_dual']
