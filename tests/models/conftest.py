from tests.extraction.conftest import qwen2, servicer, shelf

__all__ = ["qwen2", "servicer", "shelf"]
