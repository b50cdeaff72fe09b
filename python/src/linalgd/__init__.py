"""The Python client of linalgd: NumPy's expressions, computed on a daemon's CPU or GPU.

client = linalgd.Client("localhost:7070")
w = client.resident(weights)
sums = (x @ w + b).exp().sum(1).compute()  # one call
"""

from ._array import Array
from ._call import Stats
from ._client import Client, Device, Info
from ._collection import Collection
from ._errors import Error

__all__ = ["Array", "Client", "Collection", "Device", "Error", "Info", "Stats"]
