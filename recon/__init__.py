"""Plates, orders and solvers. Arrays in, arrays out."""
