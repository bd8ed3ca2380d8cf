from django.apps import AppConfig


class KuiperConfig(AppConfig):
    name = "kuiper"

    def ready(self) -> None:
        # The engine's tasks bind to the Celery app that this makes.
        import kuiper.celery  # noqa: F401
