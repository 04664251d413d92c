once += ['distance/votes']
foreach name : [
  'exact', 'tile', 'pairwise', 'panels', 'search', 'sparse', 'scan', 'screen', 'manhattan_screen',
  'kd_tree', 'kd_build',
]
  per_level += ['distance/' + name]
endforeach
