cmake_minimum_required(VERSION 3.20)
project(objrec_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES action_msgs geometry_msgs sensor_msgs std_msgs)

file(GLOB programs CONFIGURE_DEPENDS scripts/entry/* examples/*.py)
install(PROGRAMS ${programs} DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/entry/objrec DESTINATION bin)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The generator has already called ament_python_install_package for this name, and a second call fails.
# So the hand-written modules and their fitted numbers go beside the generated msg/, srv/ and action/.
# This comes last: from Lyrical on, ament_package() installs the generator's empty __init__.py, which ours must replace.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)
