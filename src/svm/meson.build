per_level += ['svm/smo', 'svm/lines', 'svm/panels']
