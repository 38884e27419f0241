package core

var rules = []rule{}

func shortLists(given) error { return nil }
