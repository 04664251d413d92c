per_level += ['svm/smo', 'svm/lines', 'svm/decisions', 'svm/linear_dual', 'svm/corners']
