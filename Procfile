web: kuiper serve --host 0.0.0.0 --port $PORT
worker: kuiper worker
beat: kuiper beat
