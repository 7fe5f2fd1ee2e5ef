# Copy this file, uncomment what you need, and pass it as params_file:=. The values shown are the defaults.
# docs/ros.md describes each. The key /** reaches the node in any namespace.
/**:
  ros__parameters:
    unused: 0  # ROS refuses a file that sets nothing
    # library: ~/.ros/objrec/library.db
    # min_probability: 0.5
    # only: ""
    # max_instances: 0
    # workspace_region: ""
    # workspace_box: ""
    # workspace_frame: ""
    # enabled: true
    # max_rate: 0.0
    # image_transport: raw
    # depth_image_transport: raw
    # reliability: auto
    # rectified: false
    # horizontal_fov: 0.0
    # depth_scale: 0.0
    # depth_registered: false
    # target_frame: ""
    # frame_prefix: auto
    # threads: 2
    # max_image_size: 1280
