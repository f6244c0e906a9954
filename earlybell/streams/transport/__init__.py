"""The Faust app that feeds a worker, and all that leans on Faust's and aiokafka's internals."""
