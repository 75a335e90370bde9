"""The C++ core."""

from condex._stubs.blend import *
from condex._stubs.checks import *
from condex._stubs.convert import *
from condex._stubs.data import *
from condex._stubs.distribution import *
from condex._stubs.explain import *
from condex._stubs.kernel import *
from condex._stubs.linear import *
from condex._stubs.model import *
from condex._stubs.nystroem import *
from condex._stubs.team import *
from condex._stubs.tree import *

class ModelFileError(ValueError): ...
class MemoryLimitError(MemoryError): ...

compiler: str
has_openmp: bool

def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...
def threads(jobs: int) -> int: ...
def cpu_quota(root: str) -> int: ...
def limit_threads(limit: int) -> None: ...
def require_memory(bytes: float, job: str, remedy: str) -> None: ...
