def add_normal_detail(*a): pass
