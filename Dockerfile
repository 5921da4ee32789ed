FROM python:3.11-slim AS build
# The build downloads data from this registry. To use a mirror, pass --build-arg NPM_CONFIG_REGISTRY=URL.
ARG NPM_CONFIG_REGISTRY
COPY . /source
RUN python -m venv /opt/barograph \
    && /opt/barograph/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home barograph \
    && install --directory --owner barograph --group barograph /data
COPY --from=build /opt/barograph /opt/barograph
ENV PATH=/opt/barograph/bin:$PATH BAROGRAPH_DATA=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 4000
# This uses http.client, because urllib would send the request through any proxy set in the environment.
HEALTHCHECK --interval=10s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "from http.client import HTTPConnection; c = HTTPConnection('127.0.0.1:4000', timeout=4); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["barograph"]
CMD ["serve", "--host", "0.0.0.0"]
