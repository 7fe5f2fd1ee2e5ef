# Copy this file, uncomment what you need, and pass it as params_file:=. The values shown are the defaults.
# docs/ros.md describes each. The key /** reaches the node in any namespace.
/**:
  ros__parameters:
    enabled: true
    # library: ~/.ros/objrec/library.db
    # min_probability: 0.5
    # only: [""]
    # max_rate: 0.0
    # image_transport: raw
    # depth_image_transport: raw
    # reliability: auto
    # rectified: false
    # horizontal_fov: 0.0
    # depth_scale: 0.0
    # target_frame: ""
    # frame_prefix: ""
    # threads: 2
    # max_image_size: 1280
