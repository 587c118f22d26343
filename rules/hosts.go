package rules

// DependsOnHost reports whether any rule, map row or old address is for some hosts only.
func (t *Table) DependsOnHost() bool { return len(t.hosts) > 0 || len(t.Wildcards()) > 0 }
