once += ['table/encoding']
