per_level += ['words/word2vec', 'words/glove']
once += ['words/coding', 'words/pairs', 'words/vector_text']
