once += ['tree/ranking', 'tree/criteria', 'tree/growth', 'tree/structure']
per_level += ['tree/cuts', 'tree/splitter', 'tree/predictor', 'tree/shallow', 'tree/sieve']
per_level += ['tree/binning', 'tree/leafwise', 'tree/boosting']
