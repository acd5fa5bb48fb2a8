"""Stand-ins for DCGM's programs, backed by the GPU simulator. They share no code with the collection.

Their output follows the source of DCGM 3.3.9 and 4.6.0 and of dcgm-exporter 4.8.
"""
