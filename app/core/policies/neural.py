from app.core.policies.newsvendor import fit, load

__all__ = ["fit", "load"]
