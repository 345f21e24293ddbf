"""The golden signals of workloads, which the sensor derives.

`check` judges them by `harm`, in place of the detector. `commands` takes in what only the sensor
knows, since a workload's instances lie in different partitions.
"""
