<launch>
  <arg name="image" default="image" description="The camera's image topic, without /compressed"/>
  <arg name="camera_info" default="camera_info" description="Left as it is, the image topic's sibling is used"/>
  <arg name="depth" default="depth" description="Depth registered to the image; optional"/>
  <arg name="namespace" default="/" description="Give each camera's node its own"/>
  <arg name="params_file" default="$(find-pkg-share objrec_ros)/config/objrec.yaml"
       description="Parameters; what it sets wins over the arguments below"/>
  <arg name="library" default="$(env ROS_HOME ~/.ros)/objrec/library.db" description="The file of taught objects"/>
  <arg name="min_probability" default="0.5" description="Report nothing less probable"/>
  <arg name="image_transport" default="raw" description="raw or compressed"/>
  <arg name="rectified" default="false" description="Whether the images are rectified already"/>
  <arg name="use_sim_time" default="false" description="Whether time comes from /clock"/>

  <!-- The node keeps its own name, objrec. Naming it here would make the arguments' defaults
       win over a parameter file that is keyed /**. -->
  <node pkg="objrec_ros" exec="objrec_node" namespace="$(var namespace)" output="screen">
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <param name="library" value="$(var library)"/>
    <param name="min_probability" value="$(var min_probability)"/>
    <param name="image_transport" value="$(var image_transport)"/>
    <param name="rectified" value="$(var rectified)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>
</launch>
