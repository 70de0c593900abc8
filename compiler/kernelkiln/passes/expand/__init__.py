"""Rewrites each fused body in primitive ops."""
