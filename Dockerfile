FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/kuiper \
    && /opt/kuiper/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home kuiper \
    && install --directory --owner kuiper --group kuiper --mode 700 /data
COPY --from=build /opt/kuiper /opt/kuiper
ENV PATH=/opt/kuiper/bin:$PATH
ENV KUIPER_DATA_DIR=/data
# A number, so that an orchestrator can tell that it isn't root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The image has no curl, and http.client ignores any proxy in the environment.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
CMD ["kuiper", "serve", "--host", "0.0.0.0", "--port", "8000"]
