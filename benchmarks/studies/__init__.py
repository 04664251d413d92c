"""Measurements that are run by hand, apart from the suite that asv tracks."""
