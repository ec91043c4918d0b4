"""The Ray adapter: start or join Ray, and run stages as its tasks."""

from search.settings.environment import environment

# Ray reads this on import. Under `uv run` it would otherwise rebuild the workers' environment.
with environment(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
    import ray

    from search.execute.ray_backend._session import connect
    from search.execute.ray_backend._tasks import RayBackend

__all__ = ["RayBackend", "connect", "ray"]
