"""Operations that no fused pass runs, on matrices that live on the engine or must end there."""

from partita.plan.across import layouts, products
from partita.plan.across.registry import on_engine

__all__ = ["layouts", "on_engine", "products"]
