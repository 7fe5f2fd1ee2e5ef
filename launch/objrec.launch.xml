<launch>
  <arg name="image" default="image" description="The camera's image topic"/>
  <arg name="camera_info" default="camera_info" description="Left as it is, the image topic's sibling is used"/>
  <arg name="depth" default="depth" description="Depth registered to the image; optional"/>
  <arg name="namespace" default="" description="Give each camera's node its own; under that of an including file"/>
  <arg name="params_file" default="$(find-pkg-share objrec_ros)/config/objrec.yaml"
       description="Parameters; what it sets wins over the arguments below"/>
  <arg name="use_sim_time" default="false" description="Take time from /clock; if false, as an including file has it"/>
  <arg name="console" default="false" description="Also serve the web page"/>
  <arg name="console_address" default="127.0.0.1" description="Where it listens; any other address demands a token"/>
  <arg name="console_port" default="8765" description="Its port; give each camera's its own"/>

  <!-- One argument for each parameter. -->
  <arg name="library" default="$(env ROS_HOME ~/.ros)/objrec/library.db" description="The file of taught objects"/>
  <arg name="min_probability" default="0.5" description="Report nothing less probable"/>
  <arg name="only" default="" description="Report these objects alone; empty for all"/>
  <arg name="max_instances" default="0" description="Report so many of each name at most, the best; 0 for all"/>
  <arg name="workspace_region" default="" description="Pixels; objects are sought only there"/>
  <arg name="workspace_box" default="" description="Metres; objects are sought only there"/>
  <arg name="workspace_frame" default="" description="The frame of workspace_box; empty for that of the poses"/>
  <arg name="enabled" default="true" description="If false, images are taken only for a service call"/>
  <arg name="max_rate" default="0.0" description="The most images to process a second; 0 for no limit"/>
  <arg name="image_transport" default="raw" description="How images are sent"/>
  <arg name="depth_image_transport" default="raw" description="How depth is sent"/>
  <arg name="reliability" default="auto" description="Of images and depth; auto follows the publisher"/>
  <arg name="rectified" default="false" description="The images are rectified: use P, not K and D"/>
  <arg name="horizontal_fov" default="0.0" description="Degrees, for a rough pose from an uncalibrated camera; 0 for none"/>
  <arg name="depth_scale" default="0.0" description="Metres per unit of depth; 0 takes it from the encoding"/>
  <arg name="depth_registered" default="false" description="Depth is registered to the image, even if its frame_id is another"/>
  <arg name="target_frame" default="" description="The frame of all poses; empty for the camera's"/>
  <arg name="frame_prefix" default="auto" description="Goes before each TF frame; auto is the namespace and a slash"/>
  <arg name="threads" default="2" description="The most cores to use"/>
  <arg name="max_image_size" default="1280" description="Pixels; longer images are searched at this size"/>

  <group>
    <set_parameter name="use_sim_time" value="true" if="$(var use_sim_time)"/>
    <!-- The node keeps its own name, objrec. Naming it here would make the arguments' defaults
         win over a parameter file that is keyed /**. -->
    <node pkg="objrec_ros" exec="objrec_node" namespace="$(var namespace)" output="screen">
      <remap from="image" to="$(var image)"/>
      <remap from="camera_info" to="$(var camera_info)"/>
      <remap from="depth" to="$(var depth)"/>
      <param name="library" value="$(var library)" type="str"/>
      <param name="min_probability" value="$(var min_probability)"/>
      <param name="only" value="$(var only)"/>
      <param name="max_instances" value="$(var max_instances)"/>
      <param name="workspace_region" value="$(var workspace_region)" type="str"/>
      <param name="workspace_box" value="$(var workspace_box)" type="str"/>
      <param name="workspace_frame" value="$(var workspace_frame)" type="str"/>
      <param name="enabled" value="$(var enabled)"/>
      <param name="max_rate" value="$(var max_rate)"/>
      <param name="image_transport" value="$(var image_transport)" type="str"/>
      <param name="depth_image_transport" value="$(var depth_image_transport)" type="str"/>
      <param name="reliability" value="$(var reliability)" type="str"/>
      <param name="rectified" value="$(var rectified)"/>
      <param name="horizontal_fov" value="$(var horizontal_fov)"/>
      <param name="depth_scale" value="$(var depth_scale)"/>
      <param name="depth_registered" value="$(var depth_registered)"/>
      <param name="target_frame" value="$(var target_frame)" type="str"/>
      <param name="frame_prefix" value="$(var frame_prefix)" type="str"/>
      <param name="threads" value="$(var threads)"/>
      <param name="max_image_size" value="$(var max_image_size)"/>
      <param from="$(var params_file)"/>
    </node>
  </group>
  <node pkg="objrec_ros" exec="objrec_console" namespace="$(var namespace)" output="screen" if="$(var console)">
    <param name="address" value="$(var console_address)" type="str"/>
    <param name="port" value="$(var console_port)"/>
  </node>
</launch>
