once += ['distance/votes']
foreach name : ['exact', 'tile', 'pairwise', 'search', 'sparse', 'scan', 'screen', 'kd_tree', 'kd_build']
  per_level += ['distance/' + name]
endforeach
