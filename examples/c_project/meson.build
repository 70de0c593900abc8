project('example', 'c')

subdir('demo')
executable('main', 'main.c', dependencies: demo_dep)
